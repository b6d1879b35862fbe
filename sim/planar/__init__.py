"""The fast engine: mechanics and sensors in the plane, compiled. Start with `state`, then `motion`."""
