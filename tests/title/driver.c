/* The Vulkan side of generate.py and picture.py. The first two commands build a compute pipeline with the layout of
 * shaders/common.glsl.
 *
 *   driver compile SPV WAVE FOLDER   On RADV's null device: writes code.bin and code.s into FOLDER, and prints the
 *                                    pipeline's PM4 words and user data slots as JSON.
 *   driver run SPV GROUPS            On lavapipe: for each set of inputs on standard input, dispatches once and writes
 *                                    the output buffer to standard output.
 *   driver link FOLDER NUMBER...     On RADV's null device: links FOLDER's vertex.spv and pixel.spv, writes each stage's
 *                                    code and listing there, and prints the PM4 words and each stage's slots as JSON.
 *                                    The numbers are the vertex stride and then three lists, each after its length:
 *                                    attributes (format, offset), target formats, and bindings (set, number, type).
 *
 * Vulkan has no query for machine code or registers, so they are read from behind the VkPipeline handle. The offsets
 * hold for 64-bit Mesa 22.3 only, and any other driver is refused.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

enum { DEVICE_PHYSICAL = 112, PHYSICAL_ADDRESS32_HI = 1204, PIPELINE_COMPUTE_SHADER = 144, PIPELINE_PM4 = 224 };
enum { SHADER_SCRATCH = 60, SHADER_CODE = 80, SHADER_EXEC_SIZE = 92, SHADER_SLOTS = 120, SLOT_COUNT = 50 };
enum { PIPELINE_VERTEX_SHADER = 104, PIPELINE_PIXEL_SHADER = 136, PIPELINE_CONTEXT_PM4 = 248 };
enum { SHADER_CODE_SIZE = 88, SHADER_INLINED_WORDS = 96 };
/* Of a graphics pipeline: its descriptor sets, the entries of any list, and its push constants. */
enum { SETS = 2, MOST = 16, PUSH_BYTES = 128 };

/* The four buffers lie end to end, and the last is the output. */
enum { BUFFERS = 4, OUTPUT = 3 };
static const uint32_t starts[BUFFERS + 1] = {0, 8192, 10240, 12288, 15104};

#define FIELD(type, base, offset) (*(type *)((char *)(base) + (offset)))
#define REQUIRE(ok, why) do { if (!(ok)) { fprintf(stderr, "%s\n", why); exit(1); } } while (0)
#define VK(call, ...) REQUIRE(call(__VA_ARGS__) == VK_SUCCESS, #call " failed")
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

static VkDevice device;
static VkDescriptorSetLayout set_layout;
static VkPipelineLayout layout;

static VkDescriptorType kind(uint32_t binding) {
    return binding == 2 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

static VkPhysicalDeviceProperties open_device(const char *extension) {
    VkApplicationInfo app = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstance instance;
    VkInstanceCreateInfo instance_info = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &app};
    VK(vkCreateInstance, &instance_info, NULL, &instance);
    VkPhysicalDevice gpu;
    uint32_t count = 1;
    REQUIRE(vkEnumeratePhysicalDevices(instance, &count, &gpu) >= 0 && count, "the driver offers no device");
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = extension != NULL, .ppEnabledExtensionNames = &extension};
    VK(vkCreateDevice, gpu, &info, NULL, &device);
    VkPhysicalDeviceProperties about;
    vkGetPhysicalDeviceProperties(gpu, &about);
    return about;
}

static VkShaderModule load_module(const char *path) {
    static uint32_t words[1 << 20];
    FILE *file = fopen(path, "rb");
    REQUIRE(file, "cannot open the SPIR-V");
    VkShaderModuleCreateInfo info = {
        TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = fread(words, 1, sizeof words, file), .pCode = words};
    VkShaderModule module;
    VK(vkCreateShaderModule, device, &info, NULL, &module);
    return module;
}

static VkPipeline build_pipeline(const char *path, VkPipelineCreateFlags flags, const void *stage_next) {
    VkDescriptorSetLayoutBinding bindings[BUFFERS];
    for (uint32_t i = 0; i < BUFFERS; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, kind(i), 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set = {
        TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = BUFFERS, .pBindings = bindings};
    VK(vkCreateDescriptorSetLayout, device, &set, NULL, &set_layout);
    VkPipelineLayoutCreateInfo layout_info = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1, .pSetLayouts = &set_layout, .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, 4}};
    VK(vkCreatePipelineLayout, device, &layout_info, NULL, &layout);

    VkComputePipelineCreateInfo info = {
        TYPE(COMPUTE_PIPELINE_CREATE_INFO), .flags = flags, .layout = layout,
        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .pNext = stage_next, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = load_module(path), .pName = "main"}};
    VkPipeline pipeline;
    VK(vkCreateComputePipelines, device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
    return pipeline;
}

static void write_file(const char *name, const void *data, size_t size) {
    FILE *file = fopen(name, "wb");
    REQUIRE(file && fwrite(data, 1, size, file) == size && !fclose(file), "cannot write a file");
}

static void open_radv(void) {
    VkPhysicalDeviceProperties about = open_device(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    REQUIRE(sizeof(void *) == 8 && about.vendorID == 0x1002 && about.driverVersion >> 12 == (22 << 10 | 3),
            "this needs 64-bit RADV from Mesa 22.3 (Debian 12)");
    /* Shaders complete 32-bit pointers with this word. RADV's own would put them beyond a guest's 48 bits. */
    uint32_t *high = &FIELD(uint32_t, FIELD(void *, device, DEVICE_PHYSICAL), PHYSICAL_ADDRESS32_HI);
    REQUIRE(*high == 0xffff8000 || *high == 0, "this build of RADV has an unknown layout");
    *high = 2;
}

static void write_listing(VkPipeline pipeline, uint32_t stage, const char *name) {
    static char text[1 << 24];
    /* NIR, ACO's IR, assembly. */
    VkPipelineExecutableInternalRepresentationKHR forms[3] = {[2] = {.dataSize = sizeof text - 1, .pData = text}};
    for (int i = 0; i < 3; i++) forms[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR;
    PFN_vkGetPipelineExecutableInternalRepresentationsKHR get_forms =
        (void *)vkGetDeviceProcAddr(device, "vkGetPipelineExecutableInternalRepresentationsKHR");
    VkPipelineExecutableInfoKHR which = {TYPE(PIPELINE_EXECUTABLE_INFO_KHR), .pipeline = pipeline,
                                         .executableIndex = stage};
    VK(get_forms, device, &which, &(uint32_t){3}, forms);
    write_file(name, text, strlen(text));
}

static void print_pm4(VkPipeline pipeline, int field) {
    for (uint32_t i = 0; i < FIELD(uint32_t, pipeline, field); i++)
        printf("%s%u", i ? ", " : "", FIELD(uint32_t *, pipeline, field + 8)[i]);
}

static void compile(const char *path, uint32_t wave, const char *folder) {
    open_radv();
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
        TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO), .requiredSubgroupSize = wave};
    VkPipeline pipeline = build_pipeline(path, VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR, &size);
    void *shader = FIELD(void *, pipeline, PIPELINE_COMPUTE_SHADER);
    REQUIRE(!FIELD(uint32_t, shader, SHADER_SCRATCH), "the shader needs scratch memory");
    REQUIRE(!chdir(folder), "cannot enter the folder");
    write_listing(pipeline, 0, "code.s");
    write_file("code.bin", FIELD(void *, shader, SHADER_CODE), FIELD(uint32_t, shader, SHADER_EXEC_SIZE));
    printf("{\"pm4\": [");
    print_pm4(pipeline, PIPELINE_PM4);
    printf("], \"slots\": [");
    for (int i = 0; i < SLOT_COUNT; i++) /* The first user data register of each, or -1. */
        printf("%s%d", i ? ", " : "", FIELD(int8_t, shader, SHADER_SLOTS + 2 * i));
    printf("]}\n");
}

static uint32_t take(char ***numbers, uint32_t most) {
    REQUIRE(**numbers && (uint32_t)atoi(**numbers) <= most, "a number is missing or too large");
    return atoi(*(*numbers)++);
}

static void take_layout(char ***numbers) {
    VkDescriptorSetLayoutBinding bindings[SETS][MOST];
    uint32_t counts[SETS] = {0};
    for (uint32_t left = take(numbers, MOST); left--;) {
        uint32_t set = take(numbers, SETS - 1), number = take(numbers, MOST), type = take(numbers, MOST);
        bindings[set][counts[set]++] = (VkDescriptorSetLayoutBinding){number, type, 1, VK_SHADER_STAGE_ALL, NULL};
    }
    VkDescriptorSetLayout sets[SETS];
    for (int i = 0; i < SETS; i++) {
        VkDescriptorSetLayoutCreateInfo set = {
            TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = counts[i], .pBindings = bindings[i]};
        VK(vkCreateDescriptorSetLayout, device, &set, NULL, &sets[i]);
    }
    VkPipelineLayoutCreateInfo info = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = SETS, .pSetLayouts = sets, .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, PUSH_BYTES}};
    VK(vkCreatePipelineLayout, device, &info, NULL, &layout);
}

static VkPipeline build_graphics(char **numbers) {
    VkVertexInputBindingDescription stream = {.stride = take(&numbers, 256)};
    VkPipelineVertexInputStateCreateInfo inputs = {
        TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO), .vertexBindingDescriptionCount = stream.stride != 0,
        .pVertexBindingDescriptions = &stream, .vertexAttributeDescriptionCount = take(&numbers, MOST)};
    VkVertexInputAttributeDescription attributes[MOST];
    for (uint32_t i = 0; i < inputs.vertexAttributeDescriptionCount; i++) {
        attributes[i] = (VkVertexInputAttributeDescription){.location = i, .format = take(&numbers, 255)};
        attributes[i].offset = take(&numbers, stream.stride);
    }
    inputs.pVertexAttributeDescriptions = attributes;
    uint32_t targets = take(&numbers, 8);
    VkFormat formats[8];
    VkPipelineColorBlendAttachmentState blends[8];
    for (uint32_t i = 0; i < targets; i++) {
        formats[i] = take(&numbers, 255);
        blends[i] = (VkPipelineColorBlendAttachmentState){.colorWriteMask = 15};
    }
    take_layout(&numbers);

    VkPipelineShaderStageCreateInfo stages[2] = {
        {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_VERTEX_BIT,
         .module = load_module("vertex.spv"), .pName = "main"},
        {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_FRAGMENT_BIT,
         .module = load_module("pixel.spv"), .pName = "main"}};
    VkPipelineRenderingCreateInfo rendering = {
        TYPE(PIPELINE_RENDERING_CREATE_INFO), .colorAttachmentCount = targets, .pColorAttachmentFormats = formats,
        .depthAttachmentFormat = VK_FORMAT_D32_SFLOAT};
    VkGraphicsPipelineCreateInfo info = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO), .pNext = &rendering, .layout = layout, .stageCount = 2, .pStages = stages,
        .flags = VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR, .pVertexInputState = &inputs,
        .pInputAssemblyState = &(VkPipelineInputAssemblyStateCreateInfo){
            TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO), .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){
            TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1, .scissorCount = 1},
        .pDynamicState = &(VkPipelineDynamicStateCreateInfo){
            TYPE(PIPELINE_DYNAMIC_STATE_CREATE_INFO), .dynamicStateCount = 2,
            .pDynamicStates = (VkDynamicState[]){VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR}},
        .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){
            TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO), .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){
            TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO), .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pDepthStencilState = &(VkPipelineDepthStencilStateCreateInfo){
            TYPE(PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO), .depthTestEnable = 1, .depthWriteEnable = 1,
            .depthCompareOp = VK_COMPARE_OP_LESS},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){
            TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = targets, .pAttachments = blends}};
    VkPipeline pipeline;
    VK(vkCreateGraphicsPipelines, device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
    return pipeline;
}

static void link_stages(const char *folder, char **numbers) {
    open_radv();
    REQUIRE(!chdir(folder), "cannot enter the folder");
    VkPipeline pipeline = build_graphics(numbers);
    printf("{\"pm4\": [");
    print_pm4(pipeline, PIPELINE_PM4);
    printf(", ");
    print_pm4(pipeline, PIPELINE_CONTEXT_PM4);
    printf("]");
    for (int pixel = 0; pixel < 2; pixel++) {
        void *shader = FIELD(void *, pipeline, pixel ? PIPELINE_PIXEL_SHADER : PIPELINE_VERTEX_SHADER);
        REQUIRE(!FIELD(uint32_t, shader, SHADER_SCRATCH), "a stage needs scratch memory");
        write_listing(pipeline, pixel, pixel ? "pixel.s" : "vertex.s");
        write_file(pixel ? "pixel.bin" : "vertex.bin", FIELD(void *, shader, SHADER_CODE),
                   FIELD(uint32_t, shader, SHADER_CODE_SIZE));
        printf(", \"%s\": {\"size\": %u, \"inlined\": %u, \"slots\": [", pixel ? "pixel" : "vertex",
               FIELD(uint32_t, shader, SHADER_EXEC_SIZE), FIELD(uint32_t, shader, SHADER_INLINED_WORDS));
        for (int i = 0; i < SLOT_COUNT; i++) /* The first user data register of each, and how many it has. */
            printf("%s[%d, %d]", i ? ", " : "", FIELD(int8_t, shader, SHADER_SLOTS + 2 * i),
                   FIELD(uint8_t, shader, SHADER_SLOTS + 2 * i + 1));
        printf("]}");
    }
    printf("}\n");
}

/* Creates the buffers, points `set` at them, and returns their memory. lavapipe has one memory type. */
static char *bind_buffers(VkDescriptorSet *set) {
    VkBuffer buffer;
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = starts[BUFFERS],
                               .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    VK(vkCreateBuffer, device, &info, NULL, &buffer);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkDeviceMemory memory;
    VkMemoryAllocateInfo allocation = {TYPE(MEMORY_ALLOCATE_INFO), .allocationSize = needs.size};
    VK(vkAllocateMemory, device, &allocation, NULL, &memory);
    VK(vkBindBufferMemory, device, buffer, memory, 0);
    void *mapped;
    VK(vkMapMemory, device, memory, 0, VK_WHOLE_SIZE, 0, &mapped);

    VkDescriptorPoolSize sizes[] = {{kind(0), BUFFERS}, {kind(2), 1}};
    VkDescriptorPoolCreateInfo pool = {
        TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1, .poolSizeCount = 2, .pPoolSizes = sizes};
    VkDescriptorSetAllocateInfo sets = {
        TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorSetCount = 1, .pSetLayouts = &set_layout};
    VK(vkCreateDescriptorPool, device, &pool, NULL, &sets.descriptorPool);
    VK(vkAllocateDescriptorSets, device, &sets, set);
    for (uint32_t i = 0; i < BUFFERS; i++) {
        VkDescriptorBufferInfo range = {buffer, starts[i], starts[i + 1] - starts[i]};
        VkWriteDescriptorSet write = {
            TYPE(WRITE_DESCRIPTOR_SET), .dstSet = *set, .dstBinding = i, .descriptorCount = 1,
            .descriptorType = kind(i), .pBufferInfo = &range};
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }
    return mapped;
}

static void run(const char *path, uint32_t groups) {
    REQUIRE(open_device(NULL).deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU, "this needs lavapipe");
    VkPipeline pipeline = build_pipeline(path, 0, NULL);
    VkDescriptorSet set;
    char *memory = bind_buffers(&set);
    VkCommandBufferAllocateInfo info = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandBufferCount = 1};
    VkCommandPoolCreateInfo pool = {TYPE(COMMAND_POOL_CREATE_INFO)};
    VK(vkCreateCommandPool, device, &pool, NULL, &info.commandPool);
    VkCommandBuffer commands;
    VK(vkAllocateCommandBuffers, device, &info, &commands);
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);

    size_t output_size = starts[BUFFERS] - starts[OUTPUT];
    for (uint32_t tick; fread(&tick, 4, 1, stdin) == 1 && fread(memory, starts[OUTPUT], 1, stdin) == 1;) {
        memset(memory + starts[OUTPUT], 0, output_size);
        VK(vkResetCommandPool, device, info.commandPool, 0);
        VK(vkBeginCommandBuffer, commands, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)});
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
        vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 4, &tick);
        vkCmdDispatch(commands, groups, 1, 1);
        VK(vkEndCommandBuffer, commands);
        VkSubmitInfo submit = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
        VK(vkQueueSubmit, queue, 1, &submit, VK_NULL_HANDLE);
        VK(vkQueueWaitIdle, queue);
        REQUIRE(fwrite(memory + starts[OUTPUT], output_size, 1, stdout) == 1 && !fflush(stdout), "cannot write");
    }
}

int main(int count, char **arguments) {
    if (count == 5 && !strcmp(arguments[1], "compile")) compile(arguments[2], atoi(arguments[3]), arguments[4]);
    else if (count == 4 && !strcmp(arguments[1], "run")) run(arguments[2], atoi(arguments[3]));
    else if (count > 3 && !strcmp(arguments[1], "link")) link_stages(arguments[2], arguments + 3);
    else REQUIRE(0, "usage: driver compile SPV WAVE FOLDER | driver run SPV GROUPS | driver link FOLDER NUMBER...");
    return 0;
}
