"""What every layer needs: errors, reading users' files, the console and side processes."""
