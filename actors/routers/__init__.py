"""The routers of the traffic world: packet queues, link estimates and routing rules."""
