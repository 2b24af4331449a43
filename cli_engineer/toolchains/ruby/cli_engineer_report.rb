# Loaded into every Ruby process that a check starts. It records each result of minitest, test-unit and RSpec.
# It requires no library, since that could activate another version than the one that the project's Gemfile names.
module CliEngineerReport
  REPORT = File.join(ENV.fetch("CLI_ENGINEER_REPORTS"), "cases.jsonl")

  def self.record(file, name, state)
    line = %({"file": #{quoted(File.expand_path(file.to_s))}, "name": #{quoted(name)}, "state": "#{state}"}\n)
    File.open(REPORT, "a") { |report| report.write(line) }
  end

  def self.quoted(text)
    escaped = text.to_s.scrub.gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }
    %("#{escaped}")
  end

  module ForMinitest
    def record(result)
      state = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      CliEngineerReport.record(result.source_location.first, "#{result.klass}::#{result.name}", state)
      super
    end
  end

  module ForTestUnit
    def run(result, **options)
      failures = result.failure_count + result.error_count
      skips = result.omission_count + result.pending_count
      super
    ensure
      state = "passed"
      state = "skipped" if result.omission_count + result.pending_count > skips
      state = "failed" if result.failure_count + result.error_count > failures
      CliEngineerReport.record(method(method_name).source_location&.first, "#{self.class}::#{local_name}", state)
    end
  end

  module ForRSpec
    def example_finished(example)
      state = example.execution_result.status.to_s.sub("pending", "skipped")
      CliEngineerReport.record(example.metadata[:rerun_file_path], example.full_description, state)
      super
    end
  end

  HOOKS = {
    "Minitest::CompositeReporter" => ForMinitest,
    "Test::Unit::TestCase" => ForTestUnit,
    "RSpec::Core::Reporter" => ForRSpec,
  }.freeze
  NAME_OF = Module.instance_method(:name)

  # No framework is loaded yet, so each gets its hook when its class has been defined.
  TracePoint.new(:end) do |event|
    hook = HOOKS[NAME_OF.bind(event.self).call]
    event.self.prepend(hook) if hook
  end.enable
end
