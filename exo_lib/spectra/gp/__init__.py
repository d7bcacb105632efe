"""The numerics of the Gaussian-process emulator, on plain arrays."""
