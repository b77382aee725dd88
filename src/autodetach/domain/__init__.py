"""What the interpreter computes with: values, the heap, the autograd graph and events."""
