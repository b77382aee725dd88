"""What the interpreter computes with: values, graphs, events and the machine state."""
