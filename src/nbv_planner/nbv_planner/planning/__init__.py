"""From the estimate to a decision: belief, evidence, scorers, gate, tour and stop."""
