# The agent's settings under ./dev demo.
labels: {simulated: "true"}
