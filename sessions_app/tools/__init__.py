"""Tools that need nothing of Synapse. The NAVI_TOOLS setting names each source."""
