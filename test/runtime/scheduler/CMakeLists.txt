trpc_test(scheduler_test trpc::runtime spdlog::spdlog)
