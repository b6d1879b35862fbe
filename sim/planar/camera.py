"""The K213 line camera. Objects are drawn into the line, which is cheaper than a search a pixel."""

import math

from khepera.models import CAMERA_FORWARD_MM
from khepera.units import FIELD_OF_VIEW_DEG, PIXELS
from sim.geometry import clip
from sim.planar.contacts import lift
from sim.planar.state import CAMERA_CUTOFF_MM, NOTHING, PANORAMA, Camera, State, noise_index, seen_from

BLACK, WHITE = 50.0, 245.0  # KiKS
FOCUS_MM = (50.0, 500.0)  # K213 manual
ARM_BRIGHTNESS = 0.3
ARM_SWEEP = 45.0  # the counts over which the rising arm passes in front of the camera
_EDGE = math.tan(math.radians(FIELD_OF_VIEW_DEG / 2))
_PITCH = 2 * _EDGE / PIXELS


def scan(world: State) -> None:
    camera, pose = world.camera, world.pose
    camera.scanned_ns, camera.drawn = world.time_ns, False
    camera.lift, camera.holding = lift(world), world.gripper.held != NOTHING
    camera.pose.x, camera.pose.y = (
        pose.x + CAMERA_FORWARD_MM * pose.cos,
        pose.y + CAMERA_FORWARD_MM * pose.sin,
    )
    camera.pose.heading, camera.pose.cos, camera.pose.sin = pose.heading, pose.cos, pose.sin


def read_image(world: State) -> None:
    """Make `world.camera.image` that of the last scan."""
    if not world.camera.drawn:
        world.camera.drawn = True
        _draw_scene(world)
        _expose(world)


def _draw_scene(world: State) -> None:
    camera = world.camera
    turns = -camera.pose.heading / (2 * math.pi)
    first = min(max(int((turns - math.floor(turns)) * PANORAMA), 0), PANORAMA)
    for pixel in range(PIXELS):
        camera.depth[pixel], camera.shade[pixel] = math.inf, camera.panorama[first + pixel]
    for index in range(4, world.wall_count if world.wall_height >= CAMERA_CUTOFF_MM else 0):
        wall = world.walls[index]
        x1, y1 = seen_from(camera.pose, wall.x1_mm, wall.y1_mm)
        x2, y2 = seen_from(camera.pose, wall.x2_mm, wall.y2_mm)
        if x1 > 0 or x2 > 0:
            _draw_wall(camera, x1, y1, x2 - x1, y2 - y1, world.wall_brightness)
    for index in range(world.ball_count, world.disc_count):
        post = world.discs[index]
        if post.height >= CAMERA_CUTOFF_MM:
            forward, left = seen_from(camera.pose, post.x, post.y)
            _draw_post(camera, forward, left, post.radius, post.brightness)
    risen = camera.lift - world.body.lift_hiding_camera
    if 0 <= risen < ARM_SWEEP:
        if camera.holding:
            _draw_post(camera, 30.0, 0.0, world.discs[0].radius, world.discs[0].brightness)
        elif risen > 8:  # the fingers are lower than a ball between them
            _draw_post(camera, 10.0, 0.0, 35.0, ARM_BRIGHTNESS)


def _draw_wall(camera: Camera, x: float, y: float, dx: float, dy: float, brightness: float) -> None:
    for pixel in range(PIXELS):
        slope, old_depth, old_shade = camera.slopes[pixel], camera.depth[pixel], camera.shade[pixel]
        inverse = 1 / (dy - slope * dx)
        depth, along = (x * dy - y * dx) * inverse, (x * slope - y) * inverse
        seen = (along >= 0) & (along <= 1) & (depth > 0) & (depth < old_depth)
        camera.depth[pixel], camera.shade[pixel] = (depth, brightness) if seen else (old_depth, old_shade)


def _draw_post(camera: Camera, forward: float, left: float, radius: float, brightness: float) -> None:
    """Each pixel takes the post's brightness by how much of its patch of view, blur included, that covers."""
    if forward < 1 or abs(left) - 2 * radius > 1.2 * _EDGE * forward:
        return
    blur = _PITCH * (1 + max(FOCUS_MM[0] - forward, 0.0) / 5 + max(forward - FOCUS_MM[1], 0.0) / 300)
    middle, half, sharpness = left / forward, radius / forward, 1 / blur
    for pixel in range(PIXELS):
        off, old_depth = camera.slopes[pixel] - middle, camera.depth[pixel]
        cover = max(min(off + blur / 2, half) - max(off - blur / 2, -half), 0.0) * sharpness
        cover = cover if forward < old_depth else 0.0
        camera.shade[pixel] += cover * (brightness - camera.shade[pixel])
        camera.depth[pixel] = forward if cover > 0.5 else old_depth


def _expose(world: State) -> None:
    """The iris follows a light meter of its own, so grey levels are relative to the whole scene."""
    camera, noise, at = world.camera, world.body.camera_noise, noise_index(world)
    light = 0.0
    for patch in range(8):
        light += camera.shade[8 * patch + 4] / 8
    camera.light = light
    gain = (WHITE - BLACK) / (0.25 + 0.75 * light)
    for pixel in range(PIXELS):
        grey = BLACK + gain * camera.shade[pixel] * camera.vignette[pixel] + noise * world.noise[at + pixel]
        camera.image[pixel] = int(clip(grey + 0.5, 0.0, 255.0))
