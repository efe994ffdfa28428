"""What Dynamixel's and Feetech's servo buses have in common, in both directions."""
