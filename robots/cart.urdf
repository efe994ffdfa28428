<?xml version="1.0"?>
<!-- A platform cart. Its origin is on the floor under the handle, and the plate ahead of the handle is for pushing. -->
<robot name="cart">
  <material name="drive"><color rgba="0.2 0.22 0.26 1"/></material>
  <material name="paint"><color rgba="0.2 0.42 0.66 1"/></material>
  <link name="frame">
    <inertial><origin xyz="0.4572 0 0.304"/><mass value="8"/><inertia ixx="0.7527" iyy="1.073" izz="0.818" ixy="0" ixz="0.3557" iyz="0"/></inertial>
    <visual><origin xyz="0.55 0 0.185"/><geometry><box size="0.75 0.56 0.03"/></geometry><material name="paint"/></visual>
    <collision><origin xyz="0.55 0 0.185"/><geometry><box size="0.75 0.56 0.03"/></geometry></collision>
    <visual><origin xyz="0 0 0.915"/><geometry><box size="0.03 0.6 0.03"/></geometry><material name="paint"/></visual>
    <collision><origin xyz="0 0 0.915"/><geometry><box size="0.03 0.6 0.03"/></geometry></collision>
    <visual><origin xyz="0.06 0 0.87"/><geometry><box size="0.02 0.6 0.1"/></geometry><material name="paint"/></visual>
    <collision><origin xyz="0.06 0 0.87"/><geometry><box size="0.02 0.6 0.1"/></geometry></collision>
    <visual><origin xyz="0.19 0.265 0.54"/><geometry><box size="0.03 0.03 0.68"/></geometry><material name="paint"/></visual>
    <collision><origin xyz="0.19 0.265 0.54"/><geometry><box size="0.03 0.03 0.68"/></geometry></collision>
    <visual><origin xyz="0.19 -0.265 0.54"/><geometry><box size="0.03 0.03 0.68"/></geometry><material name="paint"/></visual>
    <collision><origin xyz="0.19 -0.265 0.54"/><geometry><box size="0.03 0.03 0.68"/></geometry></collision>
    <visual><origin xyz="0.11 0.285 0.895"/><geometry><box size="0.19 0.03 0.03"/></geometry><material name="paint"/></visual>
    <collision><origin xyz="0.11 0.285 0.895"/><geometry><box size="0.19 0.03 0.03"/></geometry></collision>
    <visual><origin xyz="0.11 -0.285 0.895"/><geometry><box size="0.19 0.03 0.03"/></geometry><material name="paint"/></visual>
    <collision><origin xyz="0.11 -0.285 0.895"/><geometry><box size="0.19 0.03 0.03"/></geometry></collision>
  </link>

  <joint name="front_left_axle" type="continuous">
    <parent link="frame"/><child link="front_left_wheel"/><origin xyz="0.82 0.25 0.08"/><axis xyz="0 1 0"/>
    <dynamics damping="0.02" friction="0.3"/>
  </joint>
  <link name="front_left_wheel">
    <inertial><origin xyz="0 0 0"/><mass value="0.5"/><inertia ixx="0.0008667" iyy="0.0016" izz="0.0008667" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.08" length="0.04"/></geometry><material name="drive"/></visual>
    <collision><origin rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.08" length="0.04"/></geometry></collision>
  </link>

  <joint name="front_right_axle" type="continuous">
    <parent link="frame"/><child link="front_right_wheel"/><origin xyz="0.82 -0.25 0.08"/><axis xyz="0 1 0"/>
    <dynamics damping="0.02" friction="0.3"/>
  </joint>
  <link name="front_right_wheel">
    <inertial><origin xyz="0 0 0"/><mass value="0.5"/><inertia ixx="0.0008667" iyy="0.0016" izz="0.0008667" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.08" length="0.04"/></geometry><material name="drive"/></visual>
    <collision><origin rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.08" length="0.04"/></geometry></collision>
  </link>

  <joint name="rear_left_axle" type="continuous">
    <parent link="frame"/><child link="rear_left_wheel"/><origin xyz="0.27 0.25 0.08"/><axis xyz="0 1 0"/>
    <dynamics damping="0.02" friction="0.3"/>
  </joint>
  <link name="rear_left_wheel">
    <inertial><origin xyz="0 0 0"/><mass value="0.5"/><inertia ixx="0.0008667" iyy="0.0016" izz="0.0008667" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.08" length="0.04"/></geometry><material name="drive"/></visual>
    <collision><origin rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.08" length="0.04"/></geometry></collision>
  </link>

  <joint name="rear_right_axle" type="continuous">
    <parent link="frame"/><child link="rear_right_wheel"/><origin xyz="0.27 -0.25 0.08"/><axis xyz="0 1 0"/>
    <dynamics damping="0.02" friction="0.3"/>
  </joint>
  <link name="rear_right_wheel">
    <inertial><origin xyz="0 0 0"/><mass value="0.5"/><inertia ixx="0.0008667" iyy="0.0016" izz="0.0008667" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.08" length="0.04"/></geometry><material name="drive"/></visual>
    <collision><origin rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.08" length="0.04"/></geometry></collision>
  </link>
</robot>
