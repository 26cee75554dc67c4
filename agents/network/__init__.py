"""What all of navi's outgoing requests share."""
