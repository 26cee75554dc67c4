"""Events in, reactions out: targets, deliveries, routing and the hub."""
