<mujoco>
  <compiler angle="radian"/>
  <default>
    <geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.02" contype="0" conaffinity="0"/>
    <joint axis="0 1 0" damping="0.1"/>
  </default>
  <worldbody>
    <body name="base" pos="0 0 1">
      <geom/>
      <body name="upper" pos="0.2 0 0">
        <joint name="shoulder"/><geom/><site name="middle" pos="0.1 0 0"/>
        <body name="left" pos="0.2 0.1 0"><joint name="left"/><geom/></body>
        <body name="right" pos="0.2 -0.1 0"><joint name="right"/><geom/></body>
      </body>
      <body name="latch" pos="0 0.2 0"><joint name="latch" axis="0 0 1"/><geom/></body>
    </body>
  </worldbody>
  <tendon>
    <fixed name="cable" range="-3 3"><joint joint="shoulder" coef="1"/><joint joint="left" coef="2"/></fixed>
  </tendon>
  <equality>
    <joint joint1="left" joint2="right" polycoef="0 -0.5 0 0 0"/>
    <weld name="lock" body1="latch"/>
  </equality>
  <actuator><motor joint="shoulder"/><motor joint="left"/><motor joint="latch"/></actuator>
  <sensor>
    <gyro name="spin" site="middle"/><force name="load" site="middle"/><jointpos name="angle" joint="shoulder"/>
  </sensor>
</mujoco>
