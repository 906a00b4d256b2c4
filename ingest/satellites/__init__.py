"""Level-2 satellite files: which there are, and what their good pixels say at given points."""
