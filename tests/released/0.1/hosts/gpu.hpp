// The part of the example's emulator that has nothing to do with hotshade: a Vulkan device, one buffer that is the
// guest's memory, and one picture to draw to.

#ifndef GPU_HPP
#define GPU_HPP

#include <cstdio>
#include <cstdlib>
#include <vulkan/vulkan.h>

inline void require(bool holds, const char *what) {
    if (!holds) {
        std::fprintf(stderr, "error: %s\n", what);
        std::exit(1);
    }
}

#define VK(call) require((call) >= VK_SUCCESS, #call)

template <class Struct> Struct typed(VkStructureType type) {
    Struct value{};
    value.sType = type;
    return value;
}

#define TYPED(Struct, TYPE) typed<Struct>(VK_STRUCTURE_TYPE_##TYPE)

class Gpu {
  public:
    static constexpr uint32_t API_VERSION = VK_API_VERSION_1_3;
    static constexpr uint32_t MEMORY_BYTES = 64 << 10;
    static constexpr uint32_t SIDE = 16;
    static constexpr VkFormat FORMAT = VK_FORMAT_R8G8B8A8_UNORM;

    VkInstance instance;
    VkPhysicalDevice physical_device = VK_NULL_HANDLE;
    VkDeviceCreateInfo device_info = TYPED(VkDeviceCreateInfo, DEVICE_CREATE_INFO);
    VkDevice device;
    // A guest address is an offset in this.
    VkBuffer guest_buffer;
    unsigned char *guest;
    VkCommandBuffer commands;

    Gpu() {
        create_device();
        create_memory();
        auto pool = TYPED(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO);
        VK(vkCreateCommandPool(device, &pool, nullptr, &command_pool_));
        auto buffers = TYPED(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO);
        buffers.commandPool = command_pool_, buffers.commandBufferCount = 1;
        VK(vkAllocateCommandBuffers(device, &buffers, &commands));
        VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 256};
        auto sets = TYPED(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO);
        sets.maxSets = 64, sets.poolSizeCount = 1, sets.pPoolSizes = &size;
        VK(vkCreateDescriptorPool(device, &sets, nullptr, &descriptor_pool_));
    }

    Gpu(const Gpu &) = delete;

    ~Gpu() {
        vkDestroyDescriptorPool(device, descriptor_pool_, nullptr);
        vkDestroyCommandPool(device, command_pool_, nullptr);
        vkDestroyImageView(device, view_, nullptr);
        vkDestroyImage(device, picture_, nullptr);
        vkDestroyBuffer(device, guest_buffer, nullptr);
        vkFreeMemory(device, picture_memory_, nullptr);
        vkFreeMemory(device, guest_memory_, nullptr);
        vkDestroyDevice(device, nullptr);
        vkDestroyInstance(instance, nullptr);
    }

    // Starts to draw to a black picture.
    void begin_frame() {
        VK(vkResetCommandPool(device, command_pool_, 0));
        VK(vkResetDescriptorPool(device, descriptor_pool_, 0));
        auto begin = TYPED(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO);
        VK(vkBeginCommandBuffer(commands, &begin));
        wait_for_all(VK_IMAGE_LAYOUT_UNDEFINED);
        auto color = TYPED(VkRenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO);
        color.imageView = view_, color.imageLayout = VK_IMAGE_LAYOUT_GENERAL,
        color.loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR;
        auto rendering = TYPED(VkRenderingInfo, RENDERING_INFO);
        rendering.renderArea.extent = {SIDE, SIDE}, rendering.layerCount = 1;
        rendering.colorAttachmentCount = 1, rendering.pColorAttachments = &color;
        vkCmdBeginRendering(commands, &rendering);
        VkViewport viewport{0, 0, SIDE, SIDE, 0, 1};
        vkCmdSetViewport(commands, 0, 1, &viewport);
        vkCmdSetScissor(commands, 0, 1, &rendering.renderArea);
    }

    // It lasts for this frame.
    VkDescriptorSet allocate(VkDescriptorSetLayout layout) {
        auto info = TYPED(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO);
        info.descriptorPool = descriptor_pool_, info.descriptorSetCount = 1, info.pSetLayouts = &layout;
        VkDescriptorSet set;
        VK(vkAllocateDescriptorSets(device, &info, &set));
        return set;
    }

    // Copies the picture to guest memory, and waits for that.
    void end_frame(uint32_t address) {
        vkCmdEndRendering(commands);
        wait_for_all(VK_IMAGE_LAYOUT_GENERAL);
        VkBufferImageCopy copy{address, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, {}, {SIDE, SIDE, 1}};
        vkCmdCopyImageToBuffer(commands, picture_, VK_IMAGE_LAYOUT_GENERAL, guest_buffer, 1, &copy);
        wait_for_all(VK_IMAGE_LAYOUT_GENERAL);
        VK(vkEndCommandBuffer(commands));
        auto submit = TYPED(VkSubmitInfo, SUBMIT_INFO);
        submit.commandBufferCount = 1, submit.pCommandBuffers = &commands;
        VK(vkQueueSubmit(queue_, 1, &submit, VK_NULL_HANDLE));
        VK(vkQueueWaitIdle(queue_));
    }

  private:
    static constexpr VkImageSubresourceRange WHOLE{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    static constexpr float PRIORITY = 1;

    VkDeviceQueueCreateInfo queue_info_ = TYPED(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO);
    VkPhysicalDeviceFeatures features_{};
    VkPhysicalDeviceVulkan13Features features13_ =
        TYPED(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    VkQueue queue_;
    VkDeviceMemory guest_memory_, picture_memory_;
    VkImage picture_;
    VkImageView view_;
    VkCommandPool command_pool_;
    VkDescriptorPool descriptor_pool_;

    void create_device() {
        auto application = TYPED(VkApplicationInfo, APPLICATION_INFO);
        application.apiVersion = API_VERSION;
        auto info = TYPED(VkInstanceCreateInfo, INSTANCE_CREATE_INFO);
        info.pApplicationInfo = &application;
        VK(vkCreateInstance(&info, nullptr, &instance));
        uint32_t count = 1;
        VK(vkEnumeratePhysicalDevices(instance, &count, &physical_device));
        require(count == 1, "there is no Vulkan device");
        VkQueueFamilyProperties family;
        vkGetPhysicalDeviceQueueFamilyProperties(physical_device, &count, &family);
        require(family.queueFlags & VK_QUEUE_GRAPHICS_BIT, "the device's first queue cannot draw");

        queue_info_.queueCount = 1, queue_info_.pQueuePriorities = &PRIORITY;
        features_.vertexPipelineStoresAndAtomics = features_.fragmentStoresAndAtomics = VK_TRUE;
        features13_.dynamicRendering = VK_TRUE;
        device_info.pNext = &features13_, device_info.pEnabledFeatures = &features_;
        device_info.queueCreateInfoCount = 1, device_info.pQueueCreateInfos = &queue_info_;
        VK(vkCreateDevice(physical_device, &device_info, nullptr, &device));
        vkGetDeviceQueue(device, 0, 0, &queue_);
    }

    VkDeviceMemory allocate(const VkMemoryRequirements &needs, VkMemoryPropertyFlags flags) {
        VkPhysicalDeviceMemoryProperties offered;
        vkGetPhysicalDeviceMemoryProperties(physical_device, &offered);
        auto info = TYPED(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO);
        info.allocationSize = needs.size;
        uint32_t &type = info.memoryTypeIndex;
        while (!(needs.memoryTypeBits >> type & 1) || (offered.memoryTypes[type].propertyFlags & flags) != flags) {
            require(++type < offered.memoryTypeCount, "the device has no fitting memory");
        }
        VkDeviceMemory memory;
        VK(vkAllocateMemory(device, &info, nullptr, &memory));
        return memory;
    }

    void create_memory() {
        VkMemoryRequirements needs;
        auto buffer = TYPED(VkBufferCreateInfo, BUFFER_CREATE_INFO);
        buffer.size = MEMORY_BYTES,
        buffer.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
        VK(vkCreateBuffer(device, &buffer, nullptr, &guest_buffer));
        vkGetBufferMemoryRequirements(device, guest_buffer, &needs);
        guest_memory_ = allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
        VK(vkBindBufferMemory(device, guest_buffer, guest_memory_, 0));
        VK(vkMapMemory(device, guest_memory_, 0, VK_WHOLE_SIZE, 0, reinterpret_cast<void **>(&guest)));

        auto image = TYPED(VkImageCreateInfo, IMAGE_CREATE_INFO);
        image.imageType = VK_IMAGE_TYPE_2D, image.format = FORMAT, image.extent = {SIDE, SIDE, 1};
        image.mipLevels = image.arrayLayers = 1, image.samples = VK_SAMPLE_COUNT_1_BIT;
        image.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
        VK(vkCreateImage(device, &image, nullptr, &picture_));
        vkGetImageMemoryRequirements(device, picture_, &needs);
        picture_memory_ = allocate(needs, 0);
        VK(vkBindImageMemory(device, picture_, picture_memory_, 0));
        auto view = TYPED(VkImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO);
        view.image = picture_, view.viewType = VK_IMAGE_VIEW_TYPE_2D, view.format = FORMAT,
        view.subresourceRange = WHOLE;
        VK(vkCreateImageView(device, &view, nullptr, &view_));
    }

    void wait_for_all(VkImageLayout layout_so_far) {
        auto memory = TYPED(VkMemoryBarrier, MEMORY_BARRIER);
        auto image = TYPED(VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER);
        memory.srcAccessMask = image.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT;
        memory.dstAccessMask = image.dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
        image.image = picture_, image.subresourceRange = WHOLE;
        image.oldLayout = layout_so_far, image.newLayout = VK_IMAGE_LAYOUT_GENERAL;
        VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        vkCmdPipelineBarrier(commands, all, all | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0, nullptr, 1, &image);
    }
};

#endif
