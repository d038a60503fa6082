"""What every HTTP listener needs: bounded connections and bodies, refusals and health checks."""
