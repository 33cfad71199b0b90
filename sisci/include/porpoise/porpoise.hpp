// The whole C++ API of Porpoise.
#pragma once

#include <porpoise/channel.hpp>
#include <porpoise/copy.hpp>
#include <porpoise/dma.hpp>
#include <porpoise/error.hpp>
#include <porpoise/events.hpp>
#include <porpoise/interrupt.hpp>
#include <porpoise/mapping.hpp>
#include <porpoise/segment.hpp>
#include <porpoise/session.hpp>
#include <porpoise/stripe.hpp>
#include <porpoise/types.hpp>
#include <porpoise/wait_set.hpp>
