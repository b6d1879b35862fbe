"""The sensors, by casting rays into MuJoCo's geometry. Nothing is rendered, so no display is needed."""

import math
from typing import Any

import mujoco
import numpy as np

from khepera import units
from khepera.models import RANGE_MM
from sim.arena import Arena
from sim.body import Body
from sim.optics import BLACK, FOCUS_MM, LAMP_FALLOFF_MM, ambient_level, camera_gain
from sim.rigid.model import FLOOR, GRIPPER, HEADING, MM, SCENE, Scene

_CHASSIS = 1  # the body's index
# A beam's rays: their bearings, as wide as the fitted fan, and their shares of the vertical spread.
_BEARINGS_DEG = np.linspace(-44, 44, 12)
_RISES = np.array([0, 1, -1, 0, 1, -1, -1, 1, 0, -1, 1, 0]) * 2 / 3
_NOISES = 8191  # an image's noise follows from its time, so that an onlooker's reading changes nothing
_SAMPLES = 2  # rays a pixel
_DEFOCUS_PIXELS = np.array([0.0, 0.3, 0.6, 1.0, 1.5, 2.0, 3.0])


def _groups(*seen: int) -> np.ndarray:
    return np.isin(np.arange(6), seen).astype(np.uint8)


_SCENE_ALONE = _groups(SCENE)


def _directions(bearings_deg: np.ndarray, elevations_deg: Any) -> np.ndarray:
    bearings, elevations = np.broadcast_arrays(np.radians(bearings_deg), np.radians(elevations_deg))
    level = np.cos(elevations)
    return np.stack([np.cos(bearings) * level, np.sin(bearings) * level, np.sin(elevations)], axis=-1)


class _Fans:
    """Fans of rays, each from one point on the chassis. `cast` fills in what they meet."""

    def __init__(self, model: Any, origins_mm: Any, directions: np.ndarray, groups: np.ndarray) -> None:
        fans, rays, _ = directions.shape
        self._model, self._groups = model, groups
        self._local = np.concatenate([np.asarray(origins_mm) * MM, directions.reshape(-1, 3)])
        self._turned = np.empty_like(self._local)
        self.origins, self.directions = self._turned[:fans], self._turned[fans:]
        self.geoms, self.metres = np.empty(fans * rays, np.int32), np.empty(fans * rays)
        self.normals = np.zeros((fans * rays, 3))
        parts = (each.reshape(fans, -1) for each in (self.directions, self.geoms, self.metres, self.normals))
        self._fans = list(zip(self.origins, *parts, strict=True))

    def cast(self, data: Any, range_m: float) -> None:
        np.dot(self._local, data.xmat[_CHASSIS].reshape(3, 3).T, out=self._turned)
        self.origins += data.xpos[_CHASSIS]
        model, groups, rays = self._model, self._groups, len(self.geoms) // len(self._fans)
        for origin, directions, geoms, metres, normals in self._fans:
            mujoco.mj_multiRay(
                model, data, origin, directions, groups, True, -1, geoms, metres, normals, rays, range_m
            )


class Infrared:
    """The eight sensors. The floor's steady echo is part of their offsets."""

    def __init__(self, scene: Scene, arena: Arena, body: Body, random: np.random.Generator) -> None:
        self._scene, self._lights, self._body, self._random = scene, arena.lights, body, random
        infrared = body.infrared
        self._places_mm = np.column_stack([infrared.positions_mm, np.full(units.SENSORS, body.ir_height_mm)])
        beams = _directions(np.add.outer(body.headings_deg, _BEARINGS_DEG), _RISES * body.ir_spread_deg)
        self._rays = _Fans(scene.model, self._places_mm, beams, _groups(SCENE, GRIPPER))
        black = body.black_reflectance
        self._reflectance = np.append(black + (1 - black) * scene.brightness, 0.0)  # the last is for a miss
        self._gains = np.array(body.gains) * body.ir_strength * infrared.strength / len(_BEARINGS_DEG)
        self._draws: list[Any] = []
        self._distances_m = np.linspace(0, RANGE_MM, 401) * MM
        self._echoes = body.echo(self._distances_m / MM)

    def proximity(self, data: Any, daylight: float) -> list[int]:
        rays, threshold = self._rays, self._body.infrared.threshold
        rays.cast(data, RANGE_MM * MM)
        light = np.abs(np.vecdot(rays.normals, rays.directions)) * self._reflectance[rays.geoms]
        light *= np.interp(rays.metres, self._distances_m, self._echoes)
        gains, floors = self._noisy()
        signals = np.vecdot(light.reshape(units.SENSORS, -1), gains)
        return self._digitised(np.maximum(signals - threshold, 0.0) + floors, daylight)

    def ambient(self, data: Any) -> list[int]:
        turn, light = data.xmat[_CHASSIS].reshape(3, 3), np.zeros(units.SENSORS)
        places = self._places_mm @ turn.T + data.xpos[_CHASSIS] / MM
        headings = _directions(np.array(self._body.headings_deg), 0.0) @ turn.T
        for lamp in self._lights:
            towards = (lamp.x_mm, lamp.y_mm, lamp.height_mm) - places
            distance = np.hypot(*towards.T[:2]) + 1e-9
            facing = np.maximum(np.vecdot(towards, headings), 0) / distance
            lit = [
                not _blocked(self._scene.model, data, *ray)
                for ray in zip(places * MM, towards * MM, strict=True)
            ]
            light += lamp.power * facing * lit / (1 + (distance / LAMP_FALLOFF_MM) ** 2)
        noise = self._body.infrared.noise * self._random.standard_normal(units.SENSORS)
        return self._digitised(np.fromiter(map(ambient_level, light), float) + noise)

    def _noisy(self) -> tuple[np.ndarray, np.ndarray]:
        """The gain of each ray and the offset of each sensor, for one reading. Many are drawn at once."""
        if not self._draws:
            model, normal = self._body.infrared, self._random.standard_normal((100, 2, units.SENSORS))[::-1]
            gains = self._gains * (1 + model.relative_noise * normal[:, 0])
            floors = self._body.offsets + model.noise * normal[:, 1]
            self._draws = list(zip(gains[..., None].repeat(len(_BEARINGS_DEG), 2), floors, strict=True))
        return self._draws.pop()

    def _digitised(self, readings: np.ndarray, added: float = 0.0) -> list[int]:
        step = self._body.reading_step
        top, steps = units.MAX_READING // step, (round((each + added) / step) for each in readings.tolist())
        return [step * (0 if each < 0 else top if each > top else each) for each in steps]


class Camera:
    """The K213 line camera. `expose` fills `image` and `light`."""

    def __init__(self, scene: Scene, body: Body, random: np.random.Generator) -> None:
        self._scene, self._body = scene, body
        self._noise = random.normal(0, body.camera_noise, _NOISES + units.PIXELS)
        across = 1 - (2 * np.arange(units.PIXELS * _SAMPLES) + 1) / (units.PIXELS * _SAMPLES)
        self._bearings_deg = np.degrees(
            np.arctan(across * math.tan(math.radians(units.FIELD_OF_VIEW_DEG / 2)))
        )
        lens = [(body.lens_forward_mm, body.lens_left_mm, body.lens_height_mm)]
        fan = _directions(self._bearings_deg[None] + body.lens_yaw_deg, body.lens_pitch_deg)
        self._rays = _Fans(scene.model, lens, fan, _groups(SCENE, GRIPPER, FLOOR))
        self._vignette = 1 - body.edge_darkening * across.reshape(-1, _SAMPLES).mean(1) ** 2
        self._each_ray = np.arange(len(across))
        self._spots = np.array([self._spot(math.hypot(body.blur_pixels, each)) for each in _DEFOCUS_PIXELS])
        self._room = _room(random)
        self.image, self.light = [0] * units.PIXELS, 1.0

    def expose(self, data: Any, step: int) -> None:
        """Take the picture of this step of the controller."""
        rays = self._rays
        rays.cast(data, mujoco.mjMAXVAL)
        shades = self._scene.brightness[rays.geoms]
        if (missed := rays.geoms < 0).any():
            bearings = (self._bearings_deg[missed] + math.degrees(data.qpos[HEADING])) % 360
            shades[missed], rays.metres[missed] = np.interp(bearings, np.arange(360), self._room), 3.0
        depth_mm = rays.metres / MM
        defocus = np.maximum((FOCUS_MM[0] - depth_mm) / 17, (depth_mm - FOCUS_MM[1]) / 1000)
        spots = self._spots[np.searchsorted(_DEFOCUS_PIXELS[1:], defocus), self._each_ray]
        self.light = float(shades.sum()) / len(shades)
        gain = camera_gain(self.light)
        noise = self._noise[step * units.PIXELS % _NOISES :][: units.PIXELS]
        grey = BLACK + 0.5 + noise + gain * self._vignette * (shades @ spots) / spots.sum(0)
        self.image = grey.clip(0, 255).astype(int).tolist()[:: -1 if self._body.image_mirrored else 1]

    def _spot(self, deviation_pixels: float) -> np.ndarray:
        """How each ray's light is shared among the pixels."""
        apart = np.subtract.outer((self._each_ray + 0.5) / _SAMPLES, np.arange(units.PIXELS) + 0.5)
        weights = np.exp(-(apart**2) / (2 * (deviation_pixels**2 + 1 / 12)))
        return weights / weights.sum(1, keepdims=True)


def _room(random: np.random.Generator) -> np.ndarray:
    """What lies beyond the walls, by degree: dark things of all widths."""
    room = np.full(360, 0.9)
    for start, width, brightness in random.uniform((0, 1, 0.1), (360, 22, 0.6), (14, 3)):
        room[np.arange(int(start), int(start + width) + 1) % 360] = brightness
    return room


def barrier_broken(model: Any, data: Any) -> bool:
    """Whether anything is in the beam between the fingers."""
    left, right = data.site_xpos
    return _blocked(model, data, left, right - left)


def _blocked(model: Any, data: Any, start: np.ndarray, span: np.ndarray) -> bool:
    return 0 <= mujoco.mj_ray(model, data, start, span, _SCENE_ALONE, True, -1, None) < 1
