"""Whole jobs: each joins data, learning, costs and the simulator."""
