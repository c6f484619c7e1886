/* The texts of the files in scripts/. */
#pragma once

extern const char script_wrapper[], script_prepare[], script_visit[];
