"""The parts of `benches/run scale`."""
