// The pipeline store, on a device that is the emulator's. The example in C++ draws with it.

#include <vulkan/vulkan.h>

#include "support.h"

// A compute shader that does nothing.
static const uint32_t OWN_CODE[] = {
    0x07230203, 0x00010000, 0, 5,          0,    // The header
    0x00020011, 1,                               // OpCapability Shader
    0x0003000E, 0,          1,                   // OpMemoryModel Logical GLSL450
    0x0005000F, 5,          1, 0x6E69616D, 0,    // OpEntryPoint GLCompute %1 "main"
    0x00060010, 1,          17, 1,         1, 1, // OpExecutionMode %1 LocalSize 1 1 1
    0x00020013, 2,                               // %2 = OpTypeVoid
    0x00030021, 3,          2,                   // %3 = OpTypeFunction %2
    0x00050036, 2,          1, 0,          3,    // %1 = OpFunction %2 None %3
    0x000200F8, 4,                               // %4 = OpLabel
    0x000100FD, 0x00010038,                      // OpReturn, OpFunctionEnd
};

static hotshade_device device = {.size = sizeof device, .api_version = VK_API_VERSION_1_2};
static bool is_warm;

static hotshade_store_counters store_counters(hotshade_store store) {
    hotshade_store_counters counters = SIZED(hotshade_store_counters);
    OK(hotshade_store_get_counters(store, &counters));
    return counters;
}

static hotshade_pipeline_info pipeline_info(hotshade_pipeline pipeline) {
    hotshade_pipeline_info info = SIZED(hotshade_pipeline_info);
    OK(hotshade_pipeline_get_info(pipeline, &info));
    CHECK(info.pipeline && info.layout);
    return info;
}

static void play_a_session(void) {
    Bench bench = open_bench(start((hotshade_runtime_config){.cache_dir = "cache"}, NULL));
    OK(hotshade_target_release(bench.target));
    OK(hotshade_target_create(&SIZED(hotshade_target_config, .device = &device), &bench.target, NULL));
    // The device has both, and only one is enabled.
    uint64_t has_integers, has_doubles;
    OK(hotshade_target_get_feature(bench.target, "shaderInt64", &has_integers));
    OK(hotshade_target_get_feature(bench.target, "shaderFloat64", &has_doubles));
    CHECK(has_integers == 1 && has_doubles == 0);

    hotshade_store store;
    OK(hotshade_store_create(bench.runtime, &SIZED(hotshade_store_config, .device = &device), &store, NULL));
    OK(hotshade_store_prewarm(store, bench.target));
    EVENTUALLY(!store_counters(store).prewarm_running);
    hotshade_store_counters before = store_counters(store);
    CHECK(before.prewarm_total == 2u * is_warm && before.prewarm_done == 2u * is_warm && before.prewarm_skipped == 0);

    VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = sizeof OWN_CODE,
                                     .pCode = OWN_CODE};
    VkComputePipelineCreateInfo compute = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, &code, 0, VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main"},
    };
    hotshade_pipeline own, again, ours;
    hotshade_pipeline_config config =
        SIZED(hotshade_pipeline_config, .compute = &compute, .flags = HOTSHADE_PIPELINE_NO_WAIT);
    EQUAL(hotshade_store_get(store, &config, &own, NULL), is_warm ? HOTSHADE_OK : HOTSHADE_PENDING);
    EVENTUALLY(own.id || hotshade_store_get(store, &config, &own, NULL) == HOTSHADE_OK);
    migrate();
    OK(hotshade_store_get(store, &config, &again, NULL));
    CHECK(pipeline_info(own).pipeline == pipeline_info(again).pipeline && pipeline_info(own).set_count == 0);

    poke_copier();
    hotshade_shader shader = create_shader(&bench, compute_config(&bench, HOTSHADE_SCHEDULE_NOW));
    config = SIZED(hotshade_pipeline_config, .resolved = &bench.resolved, .resolved_count = 1);
    EQUAL(hotshade_store_get(store, &config, &ours, NULL), HOTSHADE_INVALID);
    OK(dispatch(&bench, shader, COPIER_USER_DATA, 2));
    OK(hotshade_shader_release(shader));
    OK(hotshade_store_get(store, &config, &ours, NULL));
    CHECK(pipeline_info(ours).set_count == 3 && pipeline_info(ours).sets[2]);
    hotshade_store_counters after = store_counters(store);
    EQUAL(after.driver_builds + after.restored - before.driver_builds - before.restored, is_warm ? 0 : 2);
    EQUAL(counters(bench.runtime).compiles, !is_warm);

    OK(hotshade_store_cancel_prewarm(store));
    OK(hotshade_store_shutdown(store, PATIENCE_MS));
    EQUAL(hotshade_store_prewarm(store, bench.target), HOTSHADE_SHUT_DOWN);
    OK(hotshade_store_release(store));
    close_bench(&bench);
    OK(hotshade_pipeline_release(own));
    OK(hotshade_pipeline_release(again));
    OK(hotshade_pipeline_release(ours));
}

CASE(pipelines_of_either_compiler_are_prewarmed_on_the_next_device) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = device.api_version};
    VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    EQUAL(vkCreateInstance(&instance, NULL, &device.instance), VK_SUCCESS);
    CHECK(vkEnumeratePhysicalDevices(device.instance, &(uint32_t){1}, &device.physical_device) >= 0 &&
          device.physical_device);
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderInt64 = VK_TRUE}};
    device.get_instance_proc_addr = vkGetInstanceProcAddr, device.create_info = &info;
    for (int session = 0; session < 2; session++) {
        is_warm = session == 1;
        EQUAL(vkCreateDevice(device.physical_device, &info, NULL, &device.device), VK_SUCCESS);
        on_fiber(play_a_session);
        vkDestroyDevice(device.device, NULL);
    }
    vkDestroyInstance(device.instance, NULL);
}
