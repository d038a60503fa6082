"""What every HTTP listener needs: bounded bodies, refusals and health checks."""
