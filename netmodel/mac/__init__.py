"""Medium access: contention, fragmentation and retransmission."""
