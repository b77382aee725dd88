"""What code may do, read off its syntax without running anything. Crude, but total."""
