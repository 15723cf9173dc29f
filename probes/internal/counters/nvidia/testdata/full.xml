<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<!-- Made up. -->
<nvidia_smi_log>
	<attached_gpus>3</attached_gpus>
	<gpu id="00000000:9A:00.0">
		<product_name>NVIDIA H100 80GB HBM3</product_name>
		<mig_mode>
			<current_mig>Enabled</current_mig>
		</mig_mode>
		<mig_devices>
			<mig_device>
				<index>0</index>
				<gpu_instance_id>2</gpu_instance_id>
				<compute_instance_id>0</compute_instance_id>
				<fb_memory_usage>
					<total>40448 MiB</total>
					<reserved>0 MiB</reserved>
					<used>9000 MiB</used>
				</fb_memory_usage>
				<bar1_memory_usage>
					<total>32767 MiB</total>
					<used>1 MiB</used>
				</bar1_memory_usage>
			</mig_device>
			<mig_device>
				<index>1</index>
				<gpu_instance_id>2</gpu_instance_id>
				<compute_instance_id>1</compute_instance_id>
				<fb_memory_usage>
					<total>40448 MiB</total>
					<reserved>0 MiB</reserved>
					<used>9000 MiB</used>
				</fb_memory_usage>
				<bar1_memory_usage>
					<total>32767 MiB</total>
					<used>1 MiB</used>
				</bar1_memory_usage>
			</mig_device>
			<mig_device>
				<index>2</index>
				<gpu_instance_id>9</gpu_instance_id>
				<compute_instance_id>0</compute_instance_id>
				<fb_memory_usage>
					<total>9984 MiB</total>
					<reserved>0 MiB</reserved>
					<used>N/A</used>
				</fb_memory_usage>
				<bar1_memory_usage>
					<total>32767 MiB</total>
					<used>1 MiB</used>
				</bar1_memory_usage>
			</mig_device>
		</mig_devices>
		<uuid>GPU-bbbbbbbb-0000-4000-8000-000000000001</uuid>
		<fb_memory_usage>
			<total>81559 MiB</total>
			<used>9040 MiB</used>
		</fb_memory_usage>
	</gpu>
</nvidia_smi_log>
