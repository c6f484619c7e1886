#pragma once

#define POOLD_VERSION "0.1.0"
#define POOLD_PROTOCOL 1
