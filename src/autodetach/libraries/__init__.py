"""What the analysis knows of each library."""
