"""The robot: description, kinematics, reach and the circuit."""
