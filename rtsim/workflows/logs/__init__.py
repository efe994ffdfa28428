"""What a real robot did, from a recording, a ROS 2 bag or a CSV file. docs/logs.md describes them."""
