"""Device and precision, batching, schedules and the one training loop."""
