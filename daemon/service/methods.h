/* The methods of contract/bus.h. Their user data is the struct service. */
#pragma once

#include <systemd/sd-bus.h>

extern const sd_bus_vtable service_methods[];
