"""What a tick does around the physics: the clock, the network, safety, checks and statistics."""
