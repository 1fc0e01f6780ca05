#pragma once

#include <warpdog/block.hpp>
#include <warpdog/grid_barrier.hpp>
#include <warpdog/latch.hpp>
#include <warpdog/launch.hpp>
#include <warpdog/mutex.hpp>
#include <warpdog/owner.hpp>
#include <warpdog/resident_grid.hpp>
#include <warpdog/semaphore.hpp>
#include <warpdog/status.hpp>
#include <warpdog/turnstile.hpp>
#include <warpdog/wait_until.hpp>
