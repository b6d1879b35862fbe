// Drives one Khepera through a scene in Enki, for enki.py, which compiles this file and writes the scene.
// Prints the CPU seconds that the ticks took, then what shows that the robot moved and saw.

#include <enki/PhysicalEngine.h>
#include <enki/robots/khepera/Khepera.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iostream>
#include <vector>

namespace {

double number() {
    double value;
    std::cin >> value;
    return value;
}

double cm() { return number() / 10; }  // the scene is in millimetres

Enki::Point point() {
    const double x = cm(), y = cm();
    return {x, y};
}

// A negative mass makes an object immovable.
void add_cylinder(Enki::World& world, double mass_g, const Enki::Color& colour) {
    auto* object = new Enki::PhysicalObject;
    object->pos = point();
    const double radius = cm(), height = cm();
    object->setCylindric(radius, height, mass_g);
    object->setColor(colour);
    world.addObject(object);
}

}  // namespace

int main() {
    const Enki::Point size = point();
    Enki::World world(size.x, size.y, Enki::Color::white);

    // Enki's own Khepera has its eight proximity sensors, but a camera of another size.
    auto* robot = new Enki::Khepera;
    robot->pos = point();
    robot->angle = number();
    robot->setCylindric(cm(), robot->getHeight(), robot->getMass());
    Enki::CircularCam camera(robot, {0, 0}, 5, 0, 18 * M_PI / 180, 64);
    robot->addLocalInteraction(&camera);
    world.addObject(robot);

    for (int posts = number(); posts > 0; --posts) add_cylinder(world, -1, Enki::Color::black);
    for (int balls = number(); balls > 0; --balls) add_cylinder(world, 3, Enki::Color::white);

    const double tick_s = number();
    const int ticks_per_leg = number();
    std::vector<Enki::Point> legs(number());  // left and right wheel speeds
    for (auto& leg : legs) leg = point();

    const Enki::IRSensor* sensors[] = {
        &robot->infraredSensor0, &robot->infraredSensor1, &robot->infraredSensor2, &robot->infraredSensor3,
        &robot->infraredSensor4, &robot->infraredSensor5, &robot->infraredSensor6, &robot->infraredSensor7,
    };
    double proximity = 0, travel_cm = 0;
    long dark_pixels = 0;
    const std::clock_t start = std::clock();
    for (const auto& leg : legs) {
        const Enki::Point from = robot->pos;
        robot->leftSpeed = leg.x;
        robot->rightSpeed = leg.y;
        for (int tick = 0; tick < ticks_per_leg; ++tick) {
            world.step(tick_s);  // one physics step a tick, which is its fastest
            for (const auto* sensor : sensors) proximity += sensor->getValue();
            dark_pixels += camera.image[32].r() < 0.5;
        }
        travel_cm += (robot->pos - from).norm();
    }
    const double cpu_s = double(std::clock() - start) / CLOCKS_PER_SEC;
    std::cout << cpu_s << ' ' << 10 * travel_cm << ' ' << proximity << ' ' << dark_pixels << '\n';
}
