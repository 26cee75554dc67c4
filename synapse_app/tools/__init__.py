"""Tools that need Synapse. The NAVI_TOOLS setting names each source."""
