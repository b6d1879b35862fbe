"""The K213 line camera. Objects are drawn into the line, which is cheaper than a search a pixel."""

import math

from khepera.units import FIELD_OF_VIEW_DEG, PIXELS
from sim.body import CROSSBAR_MM, FINGER_THICKNESS_MM, PIVOT_FORWARD_MM, PIVOT_HEIGHT_MM
from sim.geometry import clip
from sim.optics import BLACK, FOCUS_MM, camera_gain
from sim.planar.arm import HALF_THICKNESS_MM, HALF_WIDTH_MM, arm_length
from sim.planar.state import NOTHING, PANORAMA, State, ahead, noise_index, seen_from, set_pose

_EDGE = math.tan(math.radians(FIELD_OF_VIEW_DEG / 2))
_PITCH = 2 * _EDGE / PIXELS


def scan(world: State) -> None:
    """Note where the robot is, as the camera takes a picture."""
    camera, pose = world.camera, world.pose
    camera.scanned_ns, camera.drawn = world.time_ns, False
    camera.arm_cos, camera.arm_sin = world.gripper.cos, world.gripper.sin
    camera.pose.x, camera.pose.y = ahead(pose, world.body.lens_forward_mm, world.body.lens_left_mm)
    camera.pose.heading, camera.pose.cos, camera.pose.sin = pose.heading, pose.cos, pose.sin


def read_image(world: State) -> None:
    """Make `world.camera.image` that of the last scan."""
    if not world.camera.drawn:
        world.camera.drawn = True
        _draw_scene(world)
        _expose(world)


def _draw_scene(world: State) -> None:
    camera, pose = world.camera, world.camera.pose
    if world.body.lens_yaw_deg:
        set_pose(pose, pose.x, pose.y, pose.heading + math.radians(world.body.lens_yaw_deg))
    turns = -pose.heading / (2 * math.pi)
    first = min(max(int((turns - math.floor(turns)) * PANORAMA), 0), PANORAMA)
    for pixel in range(PIXELS):
        camera.depth[pixel], camera.shade[pixel] = math.inf, camera.panorama[first + pixel]
    for index in range(4 * camera.walled_in, world.wall_count):
        wall = world.walls[index]
        x1, y1 = seen_from(pose, wall.x1_mm, wall.y1_mm)
        x2, y2 = seen_from(pose, wall.x2_mm, wall.y2_mm)
        if x1 > 0 or x2 > 0:
            _draw_wall(world, x1, y1, x2 - x1, y2 - y1)
    for index in range(world.ball_count, world.disc_count):
        post = world.discs[index]
        forward, left = seen_from(pose, post.x, post.y)
        if 0 < world.body.lens_height_mm + camera.rise * forward <= post.height:
            _draw_post(world, forward, left, post.radius, post.brightness)
    if world.body.turrets and camera.arm_sin > 0.01:
        _draw_gripper(world)


def _draw_gripper(world: State) -> None:
    """What the level of the lens cuts: the crossbar, the fingers, and the ball between them."""
    body, gripper, cos, sin = world.body, world.gripper, world.camera.arm_cos, world.camera.arm_sin
    up, pivot = body.lens_height_mm - PIVOT_HEIGHT_MM, PIVOT_FORWARD_MM - body.lens_forward_mm
    along, slant = up / sin, HALF_THICKNESS_MM * abs(cos) / sin
    forward, left = pivot + along * cos + HALF_THICKNESS_MM * sin, -body.lens_left_mm
    if abs(along - body.arm_length_mm + CROSSBAR_MM / 2) < CROSSBAR_MM / 2 + slant:
        _draw_post(world, forward, left, HALF_WIDTH_MM, body.arm_brightness)
    elif body.arm_length_mm < along < arm_length(world) + slant:
        for side in (-0.5, 0.5):
            beside = left + side * (gripper.opening + FINGER_THICKNESS_MM)
            _draw_post(world, forward, beside, FINGER_THICKNESS_MM / 2, body.arm_brightness)
    if gripper.held != NOTHING:
        forward = pivot + gripper.held_along * cos - gripper.held_above * sin
        over = gripper.held_along * sin + gripper.held_above * cos - up - world.camera.rise * forward
        if abs(over) < world.discs[0].radius:
            _draw_post(world, forward, left, math.sqrt(world.discs[0].radius ** 2 - over * over), 1.0)


def _draw_wall(world: State, x: float, y: float, dx: float, dy: float) -> None:
    camera, headroom, rise = world.camera, world.wall_height - world.body.lens_height_mm, world.camera.rise
    brightness = world.wall_brightness
    for pixel in range(PIXELS):
        slope, old_depth, old_shade = camera.slopes[pixel], camera.depth[pixel], camera.shade[pixel]
        inverse = 1 / (dy - slope * dx)
        depth, along = (x * dy - y * dx) * inverse, (x * slope - y) * inverse
        seen = (along >= 0) & (along <= 1) & (depth > 0) & (depth < old_depth) & (depth * rise <= headroom)
        camera.depth[pixel], camera.shade[pixel] = (depth, brightness) if seen else (old_depth, old_shade)


def _draw_post(world: State, forward: float, left: float, radius: float, brightness: float) -> None:
    """Each pixel takes the post's brightness by how much of its patch of view, blur included, that covers."""
    if forward < 1 or abs(left) - 2 * radius > 1.2 * _EDGE * forward:
        return
    camera, face = world.camera, forward - radius
    defocus = clip(max((FOCUS_MM[0] - face) / 17, (face - FOCUS_MM[1]) / 1000), 0.0, 3.0)
    sharpness = 1 / (_PITCH * math.sqrt(5 * (world.body.blur_pixels**2 + defocus**2 + 0.1)))
    middle, half = left / forward, radius / math.sqrt(max(forward * forward - radius * radius, 1e-6))
    half *= math.sqrt(1 + middle * middle)
    for pixel in range(PIXELS):
        off, old_depth = camera.slopes[pixel] - middle, camera.depth[pixel]
        cover = _edge((off + half) * sharpness) - _edge((off - half) * sharpness)
        cover = cover if forward < old_depth else 0.0
        camera.shade[pixel] += cover * (brightness - camera.shade[pixel])
        camera.depth[pixel] = forward if cover > 0.5 else old_depth


def _edge(x: float) -> float:
    """A smooth step from -1/2 to 1/2: an edge seen through a blur whose variance is a fifth."""
    x = clip(x, -1.0, 1.0)
    return x * (0.75 - 0.25 * x * x)


def _expose(world: State) -> None:
    camera, noise, at = world.camera, world.body.camera_noise, noise_index(world)
    light = 0.0
    for patch in range(8):
        light += camera.shade[8 * patch + 4] / 8
    camera.light = light
    gain = camera_gain(light)
    for pixel in range(PIXELS):
        grey = BLACK + gain * camera.shade[pixel] * camera.vignette[pixel] + noise * world.noise[at + pixel]
        camera.image[pixel] = int(clip(grey + 0.5, 0.0, 255.0))
    for pixel in range(PIXELS // 2 if world.body.image_mirrored else 0):
        other = PIXELS - 1 - pixel
        camera.image[pixel], camera.image[other] = camera.image[other], camera.image[pixel]
