"""The process that receives requests: verify, normalise, publish."""
