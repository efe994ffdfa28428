<robot name="test">
<link name="hull"><inertial><origin xyz="0.0 0.0 0.0" rpy="0.0 0.0 0.0"/>
      <mass value="3.0"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
      </inertial><collision><origin xyz="0.0 0.0 0.0" rpy="0.0 0.0 0.0"/><geometry><box size="0.4 0.3 0.1"/></geometry></collision></link>
<link name="arm"><inertial><origin xyz="0.1 0.0 0.0" rpy="0.0 0.0 0.0"/>
      <mass value="0.5"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
      </inertial></link>
<link name="hand"><inertial><origin xyz="0.05 0.0 0.0" rpy="0.0 0.0 0.0"/>
      <mass value="0.2"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
      </inertial></link>
<joint name="yaw" type="continuous"><parent link="hull"/><child link="arm"/>
      <origin xyz="0.0 0.0 0.1" rpy="0.0 0.0 0.0"/><axis xyz="0.0 0.0 1.0"/></joint>
<joint name="wrist" type="continuous"><parent link="arm"/><child link="hand"/>
      <origin xyz="0.2 0.0 0.0" rpy="0.0 0.0 0.0"/><axis xyz="0.0 0.0 1.0"/></joint>
</robot>

