"""The traffic world: motes generate packets, and routers deliver them."""
