"""Cross-compiles an exported model and replays data through it on an emulated board."""
