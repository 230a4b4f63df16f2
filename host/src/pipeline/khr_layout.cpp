/* What khr.rs assumes of vulkan_core.h, from version 1.3.294 on, on a 64-bit system. Its test reads this file. */
#include <vulkan/vulkan_core.h>

#define IS(value, expected) static_assert((value) == (expected), #value)
#define FIELD(type, field, offset, size) IS(offsetof(type, field), offset); IS(sizeof(((type *)0)->field), size)

IS(VK_MAX_PIPELINE_BINARY_KEY_SIZE_KHR, 32);
IS(sizeof(VkPipelineBinaryKHR), 8);
IS(VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR, 2147483648);
IS(sizeof(VkPhysicalDevicePipelineBinaryFeaturesKHR), 24);
IS(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_BINARY_FEATURES_KHR, 1000483000);
FIELD(VkPhysicalDevicePipelineBinaryFeaturesKHR, pipelineBinaries, 16, 4);
IS(sizeof(VkPipelineBinaryCreateInfoKHR), 40);
IS(VK_STRUCTURE_TYPE_PIPELINE_BINARY_CREATE_INFO_KHR, 1000483001);
FIELD(VkPipelineBinaryCreateInfoKHR, pKeysAndDataInfo, 16, 8);
FIELD(VkPipelineBinaryCreateInfoKHR, pipeline, 24, 8);
FIELD(VkPipelineBinaryCreateInfoKHR, pPipelineCreateInfo, 32, 8);
IS(sizeof(VkPipelineBinaryInfoKHR), 32);
IS(VK_STRUCTURE_TYPE_PIPELINE_BINARY_INFO_KHR, 1000483002);
FIELD(VkPipelineBinaryInfoKHR, binaryCount, 16, 4);
FIELD(VkPipelineBinaryInfoKHR, pPipelineBinaries, 24, 8);
IS(sizeof(VkPipelineBinaryKeyKHR), 56);
IS(VK_STRUCTURE_TYPE_PIPELINE_BINARY_KEY_KHR, 1000483003);
FIELD(VkPipelineBinaryKeyKHR, keySize, 16, 4);
FIELD(VkPipelineBinaryKeyKHR, key, 20, 32);
IS(sizeof(VkReleaseCapturedPipelineDataInfoKHR), 24);
IS(VK_STRUCTURE_TYPE_RELEASE_CAPTURED_PIPELINE_DATA_INFO_KHR, 1000483005);
FIELD(VkReleaseCapturedPipelineDataInfoKHR, pipeline, 16, 8);
IS(sizeof(VkPipelineBinaryDataInfoKHR), 24);
IS(VK_STRUCTURE_TYPE_PIPELINE_BINARY_DATA_INFO_KHR, 1000483006);
FIELD(VkPipelineBinaryDataInfoKHR, pipelineBinary, 16, 8);
IS(sizeof(VkPipelineCreateInfoKHR), 16);
IS(VK_STRUCTURE_TYPE_PIPELINE_CREATE_INFO_KHR, 1000483007);
IS(sizeof(VkPipelineBinaryHandlesInfoKHR), 32);
IS(VK_STRUCTURE_TYPE_PIPELINE_BINARY_HANDLES_INFO_KHR, 1000483009);
FIELD(VkPipelineBinaryHandlesInfoKHR, pipelineBinaryCount, 16, 4);
FIELD(VkPipelineBinaryHandlesInfoKHR, pPipelineBinaries, 24, 8);
IS(sizeof(VkPipelineBinaryDataKHR), 16);
FIELD(VkPipelineBinaryDataKHR, dataSize, 0, 8);
FIELD(VkPipelineBinaryDataKHR, pData, 8, 8);
IS(sizeof(VkPipelineBinaryKeysAndDataKHR), 24);
FIELD(VkPipelineBinaryKeysAndDataKHR, binaryCount, 0, 4);
FIELD(VkPipelineBinaryKeysAndDataKHR, pPipelineBinaryKeys, 8, 8);
FIELD(VkPipelineBinaryKeysAndDataKHR, pPipelineBinaryData, 16, 8);
