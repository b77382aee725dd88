"""What surrounds a trial run, so that it leaves no changed file and no process behind."""
