# How late a reply may be before ball and stick fails. It sets the limit in `khepera check`.
runs: 8
trials: 20
learners: [handcrafted]
robot: {vary: true, latency_ms: [0, 20, 40, 60, 80]}
