"""Loading files as a user would, without starting the physics."""

import warnings

import numpy as np
import pytest
import trimesh
from scenes import link, robot_of, shape, write_scene

import rtsim
from rtsim.scene.loading import load_scene


def loaded(path):
    """The scene's first model, and the text of all warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = load_scene(path).models[0]
    assert all(warning.category is rtsim.ModelWarning for warning in caught), [w.message for w in caught]
    return model, "\n".join(str(warning.message) for warning in caught)


def refusal(path):
    with pytest.raises(rtsim.Error) as caught, warnings.catch_warnings():
        warnings.simplefilter("ignore", rtsim.ModelWarning)
        load_scene(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


def robot_scene(folder, text=None, **keys):
    return write_scene(folder, text, robot=[{"name": "it", "urdf": "robot.urdf", **keys}])


def object_scene(folder, **keys):
    return write_scene(folder, object=[{"name": "it", **keys}])


def mesh_robot(reference, scale="1 1 1"):
    return robot_of(link("a", shapes=shape(f'<mesh filename="{reference}" scale="{scale}"/>')))


def write_block(path):
    """From the origin to (1, 2, 3)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(bounds=[[0, 0, 0], [1, 2, 3]]).export(path)
    return path


def shapes_of(model):
    return [shape for link in model.mechanism.links for shape in link.shapes]


def bounds_of(model):
    points = np.concatenate([shape.points for shape in shapes_of(model)])
    return np.array([points.min(axis=0), points.max(axis=0)])
