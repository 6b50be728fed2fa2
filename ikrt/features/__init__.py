"""The board's integer descriptor, and the papers' float descriptors."""
