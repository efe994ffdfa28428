"""The revisions of the physics, so that a replay can say why an older recording comes out differently."""

# What each revision changed. A release that changes any result adds one.
CHANGES = {
    2: "spinning and swinging bodies, very stiff drives, overlap, closed loops, friction on lines, faces and "
    "curved paths, concave meshes, and what is taken from MJCF files, such as tendons, welds and keyframes",
}
PHYSICS_REVISION = max(CHANGES)


def describe_changes(recorded: int) -> str:
    text = f"it was recorded with revision {recorded} of the physics, and this is revision {PHYSICS_REVISION}"
    since = [change for revision, change in CHANGES.items() if revision > recorded]
    return f"{text}, which corrected {'; '.join(since)}" if since else text
