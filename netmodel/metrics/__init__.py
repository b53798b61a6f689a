"""The network's counters, summary and trace."""
