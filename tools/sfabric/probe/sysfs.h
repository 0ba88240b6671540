/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/sysfs.h"
