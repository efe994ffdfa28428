<?xml version="1.0"?>
<!-- A stand-in for a Franka Research 3 with its hand. The kinematics and the limits are the published ones, and the masses
     are rounded. Each link is a plain cylinder or box, so its shape and its inertia are rough. -->
<robot name="fr3">
  <material name="shell"><color rgba="0.93 0.93 0.94 1"/></material>
  <material name="dark"><color rgba="0.2 0.22 0.26 1"/></material>
  <link name="link0">
    <inertial><origin xyz="0 0 0.07"/><mass value="2.4"/><inertia ixx="0.00776" iyy="0.00776" izz="0.00768" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.07"/><geometry><cylinder radius="0.08" length="0.14"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="0 0 0.07"/><geometry><cylinder radius="0.08" length="0.14"/></geometry></collision>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="link0"/><child link="link1"/><origin xyz="0 0 0.333" rpy="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-2.7501" upper="2.7501" effort="87" velocity="2.62"/><dynamics damping="0.003" friction="0.2"/>
  </joint>
  <link name="link1">
    <inertial><origin xyz="0 0 -0.07"/><mass value="2.9"/><inertia ixx="0.0165" iyy="0.0165" izz="0.00522" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.07"/><geometry><cylinder radius="0.06" length="0.24"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 -0.07"/><geometry><cylinder radius="0.06" length="0.24"/></geometry></collision>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/><child link="link2"/><origin xyz="0 0 0" rpy="-1.5707963267949 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-1.7918" upper="1.7918" effort="87" velocity="2.62"/><dynamics damping="0.003" friction="0.2"/>
  </joint>
  <link name="link2">
    <inertial><origin xyz="0 -0.08 0"/><mass value="2.9"/><inertia ixx="0.0123" iyy="0.00522" izz="0.0123" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 -0.08 0" rpy="1.5707963267949 0 0"/><geometry><cylinder radius="0.06" length="0.2"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 -0.08 0" rpy="1.5707963267949 0 0"/><geometry><cylinder radius="0.06" length="0.2"/></geometry></collision>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/><child link="link3"/><origin xyz="0 -0.316 0" rpy="1.5707963267949 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-2.9065" upper="2.9065" effort="87" velocity="2.62"/><dynamics damping="0.003" friction="0.2"/>
  </joint>
  <link name="link3">
    <inertial><origin xyz="0.04 0 -0.04"/><mass value="2.2"/><inertia ixx="0.00792" iyy="0.00792" izz="0.00396" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0.04 0 -0.04"/><geometry><cylinder radius="0.06" length="0.18"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.04 0 -0.04"/><geometry><cylinder radius="0.06" length="0.18"/></geometry></collision>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/><child link="link4"/><origin xyz="0.0825 0 0" rpy="1.5707963267949 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-3.0481" upper="-0.1458" effort="87" velocity="2.62"/><dynamics damping="0.003" friction="0.2"/>
  </joint>
  <link name="link4">
    <inertial><origin xyz="-0.05 0.06 0"/><mass value="2.6"/><inertia ixx="0.00789" iyy="0.00468" izz="0.00789" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="-0.05 0.06 0" rpy="1.5707963267949 0 0"/><geometry><cylinder radius="0.06" length="0.16"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="-0.05 0.06 0" rpy="1.5707963267949 0 0"/><geometry><cylinder radius="0.06" length="0.16"/></geometry></collision>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/><child link="link5"/><origin xyz="-0.0825 0.384 0" rpy="-1.5707963267949 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-2.8101" upper="2.8101" effort="12" velocity="5.26"/><dynamics damping="0.003" friction="0.2"/>
  </joint>
  <link name="link5">
    <inertial><origin xyz="0 0 -0.11"/><mass value="2.3"/><inertia ixx="0.0187" iyy="0.0187" izz="0.00287" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.11"/><geometry><cylinder radius="0.05" length="0.3"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 -0.11"/><geometry><cylinder radius="0.05" length="0.3"/></geometry></collision>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/><child link="link6"/><origin xyz="0 0 0" rpy="1.5707963267949 0 0"/><axis xyz="0 0 1"/>
    <limit lower="0.54092" upper="4.5205" effort="12" velocity="4.18"/><dynamics damping="0.003" friction="0.2"/>
  </joint>
  <link name="link6">
    <inertial><origin xyz="0.06 0 0"/><mass value="1.8"/><inertia ixx="0.00182" iyy="0.00385" izz="0.00385" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0.06 0 0" rpy="0 1.5707963267949 0"/><geometry><cylinder radius="0.045" length="0.14"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.06 0 0" rpy="0 1.5707963267949 0"/><geometry><cylinder radius="0.045" length="0.14"/></geometry></collision>
  </link>

  <joint name="joint7" type="revolute">
    <parent link="link6"/><child link="link7"/><origin xyz="0.088 0 0" rpy="1.5707963267949 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-3.0196" upper="3.0196" effort="12" velocity="5.26"/><dynamics damping="0.003" friction="0.2"/>
  </joint>
  <link name="link7">
    <inertial><origin xyz="0 0 0.07"/><mass value="0.6"/><inertia ixx="0.000514" iyy="0.000514" izz="0.00048" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.07"/><geometry><cylinder radius="0.04" length="0.074"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="0 0 0.07"/><geometry><cylinder radius="0.04" length="0.074"/></geometry></collision>
  </link>

  <joint name="hand_mount" type="fixed">
    <parent link="link7"/><child link="hand"/><origin xyz="0 0 0.107" rpy="0 0 -0.78539816339745"/>
  </joint>
  <link name="hand">
    <inertial><origin xyz="0 0 0.03"/><mass value="0.67"/><inertia ixx="0.00243" iyy="0.000402" izz="0.00243" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.03"/><geometry><box size="0.06 0.2 0.06"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.06 0.2 0.06"/></geometry></collision>
  </link>

  <joint name="tcp_mount" type="fixed">
    <parent link="hand"/><child link="hand_tcp"/><origin xyz="0 0 0.1034"/>
  </joint>
  <link name="hand_tcp"/>

  <joint name="finger_joint1" type="prismatic">
    <parent link="hand"/><child link="left_finger"/><origin xyz="0 0 0.0584"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.04" effort="280" velocity="0.05"/>
  </joint>
  <link name="left_finger">
    <inertial><origin xyz="0 0.006 0.027"/><mass value="0.03"/><inertia ixx="7.65e-06" iyy="8.29e-06" izz="1.36e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0.006 0.027"/><geometry><box size="0.02 0.012 0.054"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="0 0.006 0.027"/><geometry><box size="0.02 0.012 0.054"/></geometry></collision>
  </link>

  <joint name="finger_joint2" type="prismatic">
    <parent link="hand"/><child link="right_finger"/><origin xyz="0 0 0.0584"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.04" effort="280" velocity="0.05"/><mimic joint="finger_joint1"/>
  </joint>
  <link name="right_finger">
    <inertial><origin xyz="0 -0.006 0.027"/><mass value="0.03"/><inertia ixx="7.65e-06" iyy="8.29e-06" izz="1.36e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 -0.006 0.027"/><geometry><box size="0.02 0.012 0.054"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="0 -0.006 0.027"/><geometry><box size="0.02 0.012 0.054"/></geometry></collision>
  </link>
</robot>
