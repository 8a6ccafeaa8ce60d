#include "backends/vulkan/memory.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/portable.h"

namespace nearfield::vulkan {
namespace {

using compute::MemoryKind;

constexpr std::size_t kAlignment = 64;

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kMapped =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/// The exact properties that suit a memory_kind, best first. The host reads results from staging
/// memory, which is very slow unless it is cached. A GPU that shares the host's memory may call
/// only a little of it local.
std::vector<VkMemoryPropertyFlags> suitable_kinds(bool is_unified, MemoryKind memory_kind) {
  const std::vector shared{kLocal | kMapped | kCached, kMapped | kCached, kLocal | kMapped,
                           kMapped};
  if (memory_kind == MemoryKind::kStaging) {
    return is_unified ? shared : std::vector{kMapped | kCached, kMapped, kLocal | kMapped};
  }
  std::vector own{kLocal, kLocal | kMapped, kLocal | kMapped | kCached};
  if (is_unified) {
    own.insert(own.end(), {kMapped, kMapped | kCached});
  }
  return own;
}

}  // namespace

MemoryChoice::MemoryChoice(const Adapter& adapter, MemoryKind memory_kind) {
  VkPhysicalDeviceMemoryProperties2 properties{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  api().vkGetPhysicalDeviceMemoryProperties2(adapter.handle, &properties);
  const VkPhysicalDeviceMemoryProperties& all = properties.memoryProperties;
  for (const VkMemoryPropertyFlags kind :
       suitable_kinds(adapter.has_unified_memory(), memory_kind)) {
    for (std::uint32_t type = 0; type < all.memoryTypeCount; ++type) {
      if (all.memoryTypes[type].propertyFlags != kind) {
        continue;
      }
      types.push_back(type);
      if (const std::uint32_t heap = all.memoryTypes[type].heapIndex;
          std::ranges::count(heaps, heap) == 0) {
        heaps.push_back(heap);
        bytes += all.memoryHeaps[heap].size;
      }
    }
  }
}

std::optional<std::size_t> MemoryChoice::budget_left(const Adapter& adapter) const {
  if (!adapter.tells_budget) {
    return std::nullopt;
  }
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 properties{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budget};
  api().vkGetPhysicalDeviceMemoryProperties2(adapter.handle, &properties);
  std::size_t left = 0;
  for (const std::uint32_t heap : heaps) {
    left += budget.heapBudget[heap] - std::min(budget.heapUsage[heap], budget.heapBudget[heap]);
  }
  return left;
}

struct Memory::Piece {
  Piece(VkDevice device, std::size_t bytes, const MemoryChoice& choice, bool is_mapped)
      : size(bytes),
        buffer(device, api().vkCreateBuffer,
               VkBufferCreateInfo{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = size,
                                  .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                           VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                           VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT},
               "create a buffer") {
    back(device, choice);
    check(api().vkBindBufferMemory(device, buffer.get(), memory->get(), 0), "bind memory");
    if (is_mapped) {
      void* mapped = nullptr;
      check(api().vkMapMemory(device, memory->get(), 0, VK_WHOLE_SIZE, 0, &mapped), "map memory");
      host = static_cast<std::byte*>(mapped);
    }
    const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                         .buffer = buffer.get()};
    address = api().vkGetBufferDeviceAddress(device, &info);
  }

  /// Backs the buffer with the best type of memory that has room.
  void back(VkDevice device, const MemoryChoice& choice) {
    VkMemoryRequirements needs{};
    api().vkGetBufferMemoryRequirements(device, buffer.get(), &needs);
    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    for (const std::uint32_t type : choice.types) {
      try {
        if (!memory && (needs.memoryTypeBits >> type & 1U) != 0) {
          memory.emplace(device, api().vkAllocateMemory,
                         VkMemoryAllocateInfo{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                              .pNext = &flags,
                                              .allocationSize = needs.size,
                                              .memoryTypeIndex = type},
                         "allocate memory");
        }
      } catch (const DeviceFault& fault) {
        if (!fault.is_lack_of_memory()) {
          throw;
        }
      }
    }
    if (!memory) {
      throw DeviceFault(ErrorCode::kOutOfMemory, "Vulkan could not allocate ", size, " bytes");
    }
  }

  std::size_t size;
  std::optional<Owned<VkDeviceMemory, &Api::vkFreeMemory>> memory;
  Owned<VkBuffer, &Api::vkDestroyBuffer> buffer;
  Address address = 0;
  std::byte* host = nullptr;
};

Memory::Memory(const Adapter& adapter, VkDevice device)
    : adapter_(adapter),
      device_(device),
      for_device_(adapter, MemoryKind::kDevice),
      for_staging_(adapter, MemoryKind::kStaging) {}

Memory::~Memory() = default;

compute::Allocation Memory::allocate(std::size_t size, MemoryKind memory_kind) {
  const bool is_staging = memory_kind == MemoryKind::kStaging;
  // Check the size here, since some drivers would spill to the host instead of failing.
  const std::size_t room = std::min(is_staging ? for_staging_.bytes : free_bytes(),
                                    adapter_.largest_allocation - kAlignment);
  if (size > room) {
    throw DeviceFault(ErrorCode::kOutOfMemory, "Vulkan could not allocate ", size,
                      " bytes: the device has room for ", room, " in one allocation");
  }
  const std::scoped_lock lock(mutex_);
  if (pieces_.size() >= adapter_.most_allocations) {
    throw DeviceFault(ErrorCode::kOutOfMemory, "Vulkan could not allocate ", size,
                      " bytes: the device allows no more than ", pieces_.size(), " allocations");
  }
  // Vulkan promises no alignment of an address.
  auto piece = std::make_unique<Piece>(device_, round_up(size, 4) + kAlignment,
                                       is_staging ? for_staging_ : for_device_, is_staging);
  const Address start = round_up(piece->address, kAlignment);
  const compute::Allocation allocation{
      .handle = reinterpret_cast<void*>(start ^ kHandleBit),
      .host = is_staging ? piece->host + (start - piece->address) : nullptr,
      .size = size,
      .memory_kind = memory_kind};
  pieces_.emplace(start, std::move(piece));
  device_bytes_ += is_staging ? 0 : size;
  return allocation;
}

void Memory::release(const compute::Allocation& allocation) noexcept {
  if (generation_ != fork_generation()) {
    return;  // The memory is the parent's, and the lock may be held.
  }
  const std::scoped_lock lock(mutex_);
  pieces_.erase(address_of(allocation.handle));
  device_bytes_ -= allocation.memory_kind == MemoryKind::kStaging ? 0 : allocation.size;
}

compute::Buffer Memory::allocate_word() {
  struct Word : compute::Allocation {
    explicit Word(Memory& from)
        : Allocation(from.allocate(sizeof(uint), MemoryKind::kStaging)), memory(from) {}
    Word(const Word&) = delete;
    Word& operator=(const Word&) = delete;
    ~Word() { memory.release(*this); }

    Memory& memory;
  };
  return {std::make_shared<Word>(*this), sizeof(uint)};
}

std::size_t Memory::free_bytes() const {
  const std::optional<std::size_t> granted = for_device_.budget_left(adapter_);
  const std::scoped_lock lock(mutex_);
  return granted.value_or(for_device_.bytes - std::min(device_bytes_, for_device_.bytes));
}

std::optional<Span> Memory::find(const compute::Buffer& buffer) const {
  const Address address = address_of(buffer);
  const std::scoped_lock lock(mutex_);
  const auto after = pieces_.upper_bound(address);
  if (after == pieces_.begin()) {
    return std::nullopt;
  }
  const Piece& piece = *std::prev(after)->second;
  const std::size_t offset = address - piece.address;
  // The host's addresses and the device's are unrelated, and one may equal another by chance.
  const bool is_here =
      offset < piece.size &&
      (buffer.host() == nullptr || (piece.host != nullptr && buffer.host() == piece.host + offset));
  return is_here ? std::optional(Span{piece.buffer.get(), offset}) : std::nullopt;
}

}  // namespace nearfield::vulkan
