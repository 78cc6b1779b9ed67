interface IoTotals {
  calls: number;
  read_bytes: number;
  written_bytes: number;
  seconds: number;
  formatting_seconds: number;
  ranks: string | null;
}

interface IoFile extends IoTotals {
  path: string | null;
}

interface IoSite extends IoFile {
  site: Site;
  operation: string;
}

interface JobIo extends IoTotals {
  files: IoFile[];
  files_left_out: number;
  sites: IoSite[];
  sites_left_out: number;
}

interface HpcReport {
  io: JobIo;
}
