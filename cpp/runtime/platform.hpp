// All that the core needs from the operating system and standard C++ does not offer.
#pragma once

#include <cstddef>
#include <functional>

namespace gramian::platform {

// Runs `body` on a detached thread with a 4 MB stack, since the system's default is only 128 KB
// with musl. Throws std::system_error if the thread cannot be created.
void start_thread(std::function<void()> body);

// The bytes of stack that the calling thread has left, or 0 if the system does not report it.
std::size_t get_free_stack_bytes();

// Registers `handler` to run in the child of every fork(), on the systems that fork.
void call_in_forked_child(void (*handler)());

// Asks that untouched memory be backed by huge pages, on the systems that support madvise().
void prefer_huge_pages(void* data, std::size_t bytes);

}  // namespace gramian::platform
