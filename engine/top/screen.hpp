#pragma once

namespace engine::top {

/// Takes over the terminal until the user quits.
void run_screen();

}  // namespace engine::top
